"""Checks that Kiln gives the results of PyTorch, onnxruntime and scikit-learn."""
