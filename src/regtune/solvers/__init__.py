"""One algorithm a file. `dispatch.solve_paths` takes a model, rows and strengths, and `plan`
chooses among the algorithms."""
