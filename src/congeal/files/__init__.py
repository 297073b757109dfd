"""Tables, example folders and model files."""
