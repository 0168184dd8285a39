"""The tuned twins: estimators whose `fit` chooses alpha or C as `tune` does."""
