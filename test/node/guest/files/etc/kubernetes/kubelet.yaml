apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDomain: cluster.local
clusterDNS: [192.168.77.1]
runtimeRequestTimeout: 10m
# The guest's only neighbour is the test, and the sandbox's API server has no certificate for kubelets.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
