"""The models `hf` and `module`, which are a torch.nn.Module and not a graph."""
