"""The Kubernetes recipes, on a real API server with the real operator.

There is no kubelet, so `Node` runs each pod's own command as a local process. The image is not
built, and the NetworkPolicy is accepted but not enforced.
"""

import base64
import json
import re
import secrets
import shutil
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

import pytest

from citp_dask import Model
from tests.cluster.processes import is_gone, listening, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
API = "https://127.0.0.1:6443"


def kubectl(*arguments, given=None):
    command = ["kubectl", "--namespace=citp", *map(str, arguments)]
    return subprocess.check_output(command, input=given, text=True)


def get(kind, *arguments):
    return json.loads(kubectl("get", kind, *arguments, "--output=json"))


def apply(name):
    recipe = (DEPLOY / "kubernetes" / name).read_text().replace("REGISTRY", "registry.invalid")
    kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", given=recipe)


def set_status(pod, **status):
    patch = json.dumps({"status": status})
    kubectl("patch", "pod", pod, "--subresource=status", "--type=merge", "--patch", patch)


@pytest.fixture
def kubernetes(private_host, programs, tmp_path, monkeypatch):
    token, key = secrets.token_hex(), tmp_path / "accounts.key"
    (tmp_path / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", key], check=True)
    programs.start("etcd", "--data-dir", tmp_path / "etcd", "--unsafe-no-fsync")
    programs.start(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={tmp_path}",
        f"--token-auth-file={tmp_path}/tokens.csv",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        f"--service-account-issuer={API}",
        "--disable-admission-plugins=ServiceAccount",
    ).expect("Serving securely")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "kubecache"))
    authority = f"--certificate-authority={tmp_path}/apiserver.crt"
    kubectl("config", "set-cluster", "test", f"--server={API}", authority)
    kubectl("config", "set-credentials", "admin", f"--token={token}")
    kubectl("config", "set-context", "test", "--cluster=test", "--user=admin")
    kubectl("config", "use-context", "test")
    ready = ["kubectl", "get", "--raw=/readyz"]
    wait_until(lambda: subprocess.run(ready, capture_output=True).returncode == 0)

    chart = files("dask_kubernetes") / "operator/deployment/helm/dask-kubernetes-operator"
    kubectl("create", "-f", chart / "crds")
    wait_until(lambda: "daskjobs" in kubectl("api-resources"))
    operator = ["run", "-m", "dask_kubernetes.operator.controller", "-A", "--standalone"]
    programs.start(sys.executable, "-m", "kopf", *operator)
    apply("common.yaml")
    secret = ["create", "secret", "generic", "citp-tls", f"--from-file={tmp_path}/tls"]
    subprocess.run([DEPLOY / "with-tls", "kubectl", "--namespace=citp", *secret], check=True)


class Node:
    """Does a kubelet's work, with folders for volumes and processes for containers."""

    def __init__(self, programs, data):
        self.programs, self.root, self.running = programs, programs.folder / "node", {}
        shutil.copytree(data, self.root / "data")
        (self.root / "tmp").mkdir()
        (self.root / "tls").mkdir()
        for name, content in get("secret", "citp-tls")["data"].items():
            (self.root / "tls" / name).write_bytes(base64.b64decode(content))

    def run(self, pod, arguments=None):
        (container,) = pod["spec"]["containers"]
        env = get("configmap", container["envFrom"][0]["configMapRef"]["name"])["data"]
        env |= {item["name"]: item.get("value", "127.0.0.1") for item in container["env"]}
        mounts = "|".join(mount["mountPath"] for mount in container["volumeMounts"])

        def resolve(text):
            text = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)
            return re.sub(f"^({mounts})", rf"{self.root}\1", text)

        env = {name: resolve(value) for name, value in env.items()}
        return self.programs.start(*map(resolve, arguments or container["args"]), env=env)

    def start_deployments(self, component):
        """Give each new Deployment its pod, which is admitted only if it is restricted."""
        for deployment in get("deployments", f"--selector=dask.org/component={component}")["items"]:
            name = deployment["metadata"]["name"]
            if name not in self.running:
                pod = {"apiVersion": "v1", "kind": "Pod", **deployment["spec"]["template"]}
                kubectl("create", "-f", "-", given=json.dumps(pod))
                self.running[name] = self.run(pod)
        return [name for name in self.running if component in name]


def test_a_job_trains_and_its_cluster_is_removed(kubernetes, programs, demo_data, model):
    node = Node(programs, demo_data.train.parent)
    apply("job.yaml")

    def status():
        return get("daskjob", "citp-train").get("status", {}).get("jobStatus")

    def workers():
        return get("deployments", "--selector=dask.org/component=worker")["items"]

    wait_until(lambda: status() == "ClusterCreated" and len(workers()) == 8)
    (scheduler,) = node.start_deployments("scheduler")
    for deployment in workers()[:2]:  # the others stay pending, as on a full cluster
        node.run(deployment["spec"]["template"])
    runner = get("pod", "citp-train-runner")
    node.run(runner, [*runner["spec"]["containers"][0]["args"], "--preset=fast"]).succeed()

    node.running[scheduler].expect(r"Scheduler at:\s+tls://")
    assert {host for host, _ in listening(node.running[scheduler].family())} == {"127.0.0.1"}
    assert Model.load(node.root / "data/model.zarr").identity == model.identity
    set_status("citp-train-runner", phase="Succeeded")
    wait_until(lambda: status() == "Successful" and not get("daskclusters")["items"])


def test_a_job_that_fails_ends_and_its_cluster_is_removed(kubernetes, programs, tmp_path):
    (tmp_path / "no-images").mkdir()
    node = Node(programs, tmp_path / "no-images")
    apply("job.yaml")
    wait_until(lambda: get("pods")["items"] and get("daskclusters")["items"])
    runner = get("pod", "citp-train-runner")
    assert node.run(runner).wait(60) == 2

    # Under any other policy a kubelet would start the pod again, and never call it failed.
    assert runner["spec"]["restartPolicy"] == "Never"
    set_status("citp-train-runner", phase="Failed")
    wait_until(lambda: get("daskjob", "citp-train")["status"]["jobStatus"] == "Failed")
    wait_until(lambda: not get("daskclusters")["items"])


def test_the_autoscaler_gives_a_training_its_workers(kubernetes, programs, demo_data, model):
    node = Node(programs, demo_data.train.parent)
    apply("cluster.yaml")
    (scheduler,) = wait_until(lambda: node.start_deployments("scheduler"))
    node.running[scheduler].expect(r"Scheduler at:\s+tls://")
    ready = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
    set_status(scheduler, phase="Running", conditions=ready)
    kubectl("patch", "daskautoscaler", "citp", "--type=merge", '--patch={"spec": {"maximum": 2}}')
    assert not node.start_deployments("worker")

    train = ["citp", "train", "/data/train.csv", "-o", "/data/model.zarr", "--preset=fast"]
    command = node.run(get("pod", scheduler), train)

    def workers():
        """On a slow machine the autoscaler asks for a second one, which must run to be retired."""
        time.sleep(1)
        node.start_deployments("worker")
        return get("deployments", "--selector=dask.org/component=worker")["items"]

    wait_until(lambda: workers() and is_gone(command), seconds=200)
    command.succeed()
    assert Model.load(node.root / "data/model.zarr").identity == model.identity

    # Once idle, the worker is retired through the scheduler, and only then deleted.
    wait_until(lambda: not workers())
    assert "Retired worker" in node.running[scheduler].output()
