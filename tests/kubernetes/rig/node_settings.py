"""The files that containerd and the kubelet read, by their names under a node's /var/lib."""
import functools
import json

from harness.programs import run

from .images import PAUSE

CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
                    "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper",
                    "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "/var/lib/networks"}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "/var/lib/container.json"
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDomain": "cluster.local", "resolvConf": "",
    # The machine is not this kubelet's to manage.
    "cgroupDriver": "cgroupfs", "oomScoreAdj": 0, "failSwapOn": False, "enforceNodeAllocatable": [],
    "localStorageCapacityIsolation": False, "makeIPTablesUtilChains": False, "hairpinMode": "none",
    "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
    "volumePluginDir": "/var/lib/flex",
    # A move waits for two of these reports. At the default, 10 s, they would drown what is measured.
    "nodeStatusUpdateFrequency": "1s", "nodeStatusReportFrequency": "5m",
}
WORKERS_ONLY = {"key": "workloads", "effect": "NoSchedule"}


@functools.cache
def container_base():
    """Every container can reach the provider, so that no manifest needs a volume for it."""
    spec = json.loads(run("ctr", "oci", "spec"))
    spec["mounts"].append({"destination": "/provider", "source": "/var/lib/provider", "type": "bind",
                           "options": ["bind", "rw"]})
    del spec["process"]["rlimits"]
    return spec


def files(network, link, kubeconfig, schedulable):
    pods = {"cniVersion": "1.0.0", "name": "pods", "plugins": [{
        "type": "bridge", "bridge": "pods", "isDefaultGateway": True,
        "ipam": {"type": "host-local", "subnet": str(link.pods)}}]}
    kubelet = {**KUBELET, "clusterDNS": [network.dns], "registerWithTaints": [] if schedulable else [WORKERS_ONLY]}
    return {"containerd.toml": CONTAINERD, "container.json": json.dumps(container_base()), "kubeconfig": kubeconfig,
            "networks/pods.conflist": json.dumps(pods), "kubelet.json": json.dumps(kubelet)}
