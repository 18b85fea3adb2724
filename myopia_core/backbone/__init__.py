"""What a diffusion model is to MYOPIA, and what can be done with any of them."""
