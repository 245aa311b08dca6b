"""The clients against a real Nomad server and a real kube-apiserver."""
import shutil
from pathlib import Path

from harness.store import NAMESPACE
from harness.store_contract import NONE, SAVED, ConfigMapContract, StoreContract
from harness.store_shell import StoreShell, reason

NO_FLAGS = dict.fromkeys(["orchestrator_url", "orchestrator_token_file", "orchestrator_ca"])


class TestContract(StoreContract, ConfigMapContract):
    def test_a_lost_place_is_still_present(self, world, store):
        place = store.new_place()
        store.lose_place(place)
        answer, problem = StoreShell(world, store).ask(place)
        assert answer == "present"
        assert 'node { policy = "read" }' in problem if store.kind == "nomad" else problem is None


def test_an_allocation_has_ended_once_its_node_is_purged(world, nomad):
    place, shell = nomad.new_place(), StoreShell(world, nomad)
    nomad.purge_node_of(place)
    assert shell.ask(place) == ("ended", None)


def test_a_nomad_task_needs_only_its_secrets_directory(world, nomad):
    place = nomad.new_place()
    shell = StoreShell(world, nomad, {"NOMAD_SECRETS_DIR": nomad.secrets_directory(place),
                                      "NOMAD_REGION": "global"}, **NO_FLAGS)
    assert (shell.read(), shell.write("one"), shell.ask(place)) == (NONE, SAVED, ("present", None))
    assert nomad.record() == "one"


def test_stopping_a_lost_allocations_job_does_not_end_it(world, nomad):
    place = nomad.new_place()
    nomad.lose_place(place)
    shell = StoreShell(world, nomad)
    nomad.stop_job(place)
    assert shell.ask(place)[0] == "present"
    nomad.remove_place(place)
    assert shell.ask(place)[0] == "unknown"


def test_a_pod_needs_only_its_service_account(world, kubernetes):
    account = Path("/var/run/secrets/kubernetes.io/serviceaccount")  # in this run's own /run
    account.mkdir(parents=True)
    world.callback(shutil.rmtree, account)
    shutil.copy(kubernetes.token_file, account / "token")
    shutil.copy(kubernetes.ca, account / "ca.crt")
    (account / "namespace").write_text(NAMESPACE)
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": 6443,
           "POD_NAMESPACE": None}
    shell = StoreShell(world, kubernetes, env, ledger=kubernetes.name, **NO_FLAGS)
    assert (shell.read(), shell.write("one"), kubernetes.record()) == (NONE, SAVED, "one")


def test_a_config_map_made_in_advance_needs_no_right_to_create(world, kubernetes):
    kubernetes.rotate_token({"read", "update"})
    kubernetes.set_items({})
    shell = StoreShell(world, kubernetes)
    assert (shell.read(), shell.write("one")) == (NONE, SAVED)


def test_a_missing_namespace_is_no_conflict(world, kubernetes, kubernetes_server):
    kubernetes.token_file.write_text(kubernetes_server.admin_token)
    shell = StoreShell(world, kubernetes, ledger="nowhere/ledger")
    assert 'namespaces "nowhere" not found' in reason(shell.write("one"))


def test_default_names_are_legal(world, store, request):
    store.token_file.write_text(request.getfixturevalue(f"{store.kind}_server").admin_token)
    for plugin in "ebs.csi.aws.com", "Odd_Name/é", "x" * 300, "...":
        shell = StoreShell(world, store, ledger=None, plugin_id=plugin)
        assert (shell.read(), shell.write("one")) == (NONE, SAVED), shell.opening
