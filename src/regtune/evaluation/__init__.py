"""What a tuned model is worth on new rows, which model is better, and which columns matter."""
