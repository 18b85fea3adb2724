"""What a user asks for, whole. Every host turns its inputs into one of these calls and shows the result."""
