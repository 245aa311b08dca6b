"""Real etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl."""
import json
import subprocess

from harness.orchestrator import wait_until
from harness.programs import run
from harness.real_kubernetes import KubernetesServer
from harness.system import tool

from .api import Api
from .network import bracketed

SYSTEM = "kube-system"
# There is no node lifecycle controller, so nothing evicts the pods of a node that is frozen.
CONTROLLERS = [f"{name}-controller" for name in """
    deployment replicaset disruption endpointslice garbage-collector
    serviceaccount serviceaccount-token root-ca-certificate-publisher
    persistentvolume-attach-detach persistentvolume-binder
    persistentvolume-protection persistentvolumeclaim-protection""".split()]
# None of these changes what the tests see, and a cluster takes less CPU with them.
THRIFT = ["--enable-priority-and-fairness=false", "--watch-cache=false", "--profiling=false",
          "--feature-gates=SizeBasedListCostEstimate=false"]


class ControlPlane(KubernetesServer):
    def __init__(self, network, logs):
        super().__init__()
        self.address, self.url = network.gateway, f"https://{bracketed(network.gateway)}:6443"
        self.flags = [f"--service-cluster-ip-range={network.services}", *THRIFT,
                      "--disable-admission-plugins=TaintNodesByCondition"]
        self.logs, self._kubeconfig = logs, self.directory / "kubeconfig"

    def run(self, name, program, *words):
        return super().run(name, "env", "GOGC=400", tool(program), *words)

    def start(self):
        super().start()
        self.api = Api(self.address, self.ca, self.admin_token)
        self._kubeconfig.write_text(json.dumps({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": SYSTEM}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": "admin", "user": {"token": self.admin_token}}]}))
        # The controller manager exits if it has to wait long for this.
        wait_until("kube-apiserver to be ready", lambda: self.api.call("GET", "/readyz", parse=bytes))
        common = [f"--kubeconfig={self._kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self.run("kube-controller-manager", "kube-controller-manager", *common,
                 f"--controllers={','.join(CONTROLLERS)}", f"--root-ca-file={self.ca}",
                 f"--service-account-private-key-file={self.directory / 'sa.key'}",
                 f"--flex-volume-plugin-dir={self.directory / 'flex'}")
        self.run("kube-scheduler", "kube-scheduler", *common)

    def kubectl(self, *words, stdin=None):
        """A warning, such as Pod Security's, is an error."""
        return run(tool("kubectl"), f"--kubeconfig={self._kubeconfig}", f"--cache-dir={self.directory / 'cache'}",
                   "--warnings-as-errors", *words, stdin=stdin, env={"HOME": str(self.directory)},
                   stderr=subprocess.PIPE)
