"""Uses a trained model on new images."""
