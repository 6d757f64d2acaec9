"""Simulates what a control plane lacks: nodes, kubelets, an autoscaler and load balancers."""
