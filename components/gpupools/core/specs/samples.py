"""Holds the sample workloads from the vendors' guides. A workload's `sample` key picks one to start from."""

from typing import Any

SAMPLES: dict[str, dict[str, Any]] = {
    "pytorch-examples": {
        "kind": "job",
        "image": "registry-{region}-vpc.ack.aliyuncs.com/acs/pytorch-examples:2.6.0-cuda12.2-1",
        "command": ["python", "main.py", "--epochs", "1", "--batch_size", "8", "--accel"],
        "env": {"NVIDIA_DISABLE_REQUIRE": "1", "PYTHONUNBUFFERED": "1"},
        "workingDir": "/root/examples/word_language_model",
    },
    "tensorflow-mnist": {
        "kind": "job",
        "image": "registry.cn-beijing.aliyuncs.com/acs/tensorflow-mnist-sample:v1.5",
        "command": [
            "python",
            "tensorflow-sample-code/tfjob/docker/mnist/main.py",
            "--max_steps=1000",
            "--data_dir=tensorflow-sample-code/data",
        ],
        "workingDir": "/root",
        "cpu": "1",
        "memory": "4Gi",
    },
    "gpu-auto-scaler": {
        "kind": "deployment",
        "image": "registry.cn-hangzhou.aliyuncs.com/ack/ubuntu:22.04",
        "command": ["bash", "-c", "while true; do date; nvidia-smi -L; sleep 60; done"],
        "replicas": 2,
    },
    "ac-test": {
        "kind": "deployment",
        "image": "pytorch/pytorch:2.1.1-cuda12.1-cudnn8-devel",
        "command": ["bash", "-c", "while true; do nvidia-smi; sleep 10; done"],
        "cpu": "250m",
        "memory": "512Mi",
        "replicas": 1,
    },
}
