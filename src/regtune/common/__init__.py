"""What every layer may use: array types, warnings, the base of results and the routes."""
