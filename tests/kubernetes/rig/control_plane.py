"""Real etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl."""
import base64
import json
import subprocess

from harness.orchestrator import wait_until
from harness.programs import run
from harness.real_kubernetes import KubernetesServer
from harness.system import BUILD, tool

from .api import Api
from .network import bracketed

SYSTEM = "kube-system"
CONTROLLERS = [f"{name}-controller" for name in """
    deployment replicaset statefulset disruption endpointslice garbage-collector
    serviceaccount serviceaccount-token root-ca-certificate-publisher node-lifecycle taint-eviction
    persistentvolume-attach-detach persistentvolume-binder
    persistentvolume-protection persistentvolumeclaim-protection""".split()]
# None of these changes what the tests see, and a cluster takes less CPU with them.
THRIFT = ["--enable-priority-and-fairness=false", "--watch-cache=false", "--profiling=false",
          "--feature-gates=SizeBasedListCostEstimate=false"]
# A silent node is given up after 50 s, as usual. Its pods are then evicted sooner than the usual 5 minutes.
EVICTION = "--default-unreachable-toleration-seconds=15"


class ControlPlane(KubernetesServer):
    def __init__(self, network, logs):
        super().__init__()
        self.address, self.url = network.api_server, f"https://{bracketed(network.api_server)}:443"
        self.flags = [f"--service-cluster-ip-range={network.services}", "--secure-port=443", "--allow-privileged",
                      "--kubelet-preferred-address-types=InternalIP", EVICTION, *THRIFT]
        self.logs, self.kubeconfig = logs, self.directory / "kubeconfig"

    def run(self, name, program, *words):
        return super().run(name, "env", "GOGC=400", tool(program), *words)

    def start(self):
        super().start()
        self.api = Api(self.address, self.ca, self.admin_token)
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": SYSTEM}}],
            "clusters": [{"name": "test", "cluster": {
                "server": self.url, "certificate-authority-data": base64.b64encode(self.ca.read_bytes()).decode()}}],
            "users": [{"name": "admin", "user": {"token": self.admin_token}}]}))
        # The controller manager exits if it has to wait long for this.
        wait_until("kube-apiserver to be ready", lambda: self.api.call("GET", "/readyz", parse=bytes))
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self.run("kube-controller-manager", "kube-controller-manager", *common,
                 f"--controllers={','.join(CONTROLLERS)}", f"--root-ca-file={self.ca}",
                 f"--service-account-private-key-file={self.directory / 'sa.key'}",
                 f"--flex-volume-plugin-dir={self.directory / 'flex'}")
        self.run("kube-scheduler", "kube-scheduler", *common)

    def as_a_user(self, *command, stdin=None):
        """With this cluster as the default one, and csimux on PATH."""
        return run(*command, stdin=stdin, stderr=subprocess.PIPE, env={
            "HOME": str(self.directory), "KUBECONFIG": str(self.kubeconfig), "PATH": f"{BUILD / 'static'}:/usr/bin"})

    def kubectl(self, *words, stdin=None):
        """A warning, such as Pod Security's, is an error."""
        return self.as_a_user(tool("kubectl"), "--warnings-as-errors", *words, stdin=stdin)
