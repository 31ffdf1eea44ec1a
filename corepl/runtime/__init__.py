"""Loading and running compiled models. Nothing here imports the compiler."""
