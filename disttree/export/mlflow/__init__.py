"""A model in the forms that MLflow stores. These modules need the `mlflow` extra."""
