"""Sockets, widgets, folders and panels that several nodes share."""
