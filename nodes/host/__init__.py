"""ComfyUI's files, sockets, VAE and memory, as the pack uses them."""
