"""The scikit-learn classes. Here, and nowhere else, alpha and C become one internal strength."""
