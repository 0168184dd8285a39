"""One algorithm a file. `dispatch.solve_path` takes a model, a sample and strengths."""
