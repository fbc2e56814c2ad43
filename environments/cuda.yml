# The CUDA toolkit and cuDNN. scripts/setup.sh installs them under build/cuda on a machine that has an NVIDIA driver
# but no toolkit or an old cuDNN, in the newest of CUDA 12 and 13 that the driver can run.
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version>=12.6,<13.1
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc  # cuDNN compiles some engines at run time
  - libcublas-dev
  - cudnn=9  # the newest for that CUDA. Recurrent layers in bf16 need 9.13
  - nccl  # for cases with several ranks
  - gxx=14
  - sysroot_linux-64=2.28
