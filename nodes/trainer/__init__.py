"""Fine-tuning on the host's own model code, through the same backbones as sampling."""
