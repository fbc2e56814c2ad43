# PyTorch and JAX for the CPU. scripts/setup.sh --frameworks installs them under build/frameworks.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch-cpu
  - transformers=5.17  # only for `model: hf`
  - gxx=14  # torch.compile builds C++
  - jax
  - jaxlib=*=cpu*
