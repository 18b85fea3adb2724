"""MYOPIA's logic, shared by every host. Importing this package, or any settings module, does not import torch."""
