"""The rows that models are fitted to, and the forms in which solvers read them."""
