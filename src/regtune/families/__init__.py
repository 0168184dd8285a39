"""What is known of y given the linear prediction f. A family never sees X, and has one file."""
