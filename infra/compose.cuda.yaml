# Add to compose.yaml on a machine with an NVIDIA GPU and the NVIDIA Container Toolkit.
services:
  gpu-worker:
    build:
      target: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
