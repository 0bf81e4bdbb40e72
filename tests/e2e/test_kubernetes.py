"""The manifests, as far as they can be checked without a cluster: built by kubectl, and held to the API's types."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from harness.host import SHORTPIPE
from kubernetes import client as api

MANIFESTS = Path(__file__).resolve().parents[2] / "docker/kubernetes"
SCALARS = {"str": str, "int": int, "bool": bool, "object": (str, int)}


def check_type(value, name, where):
    """Unknown fields, missing ones and wrong types fail."""
    if name in SCALARS:
        assert isinstance(value, SCALARS[name]), where
    elif element := re.fullmatch(r"list\[(.*)\]", name):
        assert isinstance(value, list), where
        for item in value:
            check_type(item, element[1], where)
    elif element := re.fullmatch(r"dict[(\[]str, (.*)[)\]]", name):
        for key, item in value.items():
            check_type(item, element[1], f"{where}.{key}")
    else:
        model = getattr(api, name)
        attributes = {field: attribute for attribute, field in model.attribute_map.items()}
        assert value.keys() <= attributes.keys(), where
        model(**{attributes[field]: item for field, item in value.items()})
        for field, item in value.items():
            check_type(item, model.openapi_types[attributes[field]], f"{where}.{field}")


def build(tmp_path, *patches):
    shutil.copytree(MANIFESTS, tmp_path, dirs_exist_ok=True)
    subprocess.run([SHORTPIPE, "init", "london=", "virginia=iad.example.net", "oregon="], cwd=tmp_path,
                   check=True, capture_output=True)
    (tmp_path / "virginia.key").rename(tmp_path / "node.key")
    if patches:
        index = tmp_path / "kustomization.yaml"
        index.write_text(index.read_text().replace("# patchesStrategicMerge: [edge.yaml]",
                                                   f"patchesStrategicMerge: [{', '.join(patches)}]"))
    # With no network, kubectl cannot go looking for a cluster.
    built = subprocess.check_output(["unshare", "--net", "kubectl", "kustomize", tmp_path], timeout=60)
    found = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(built)}
    assert ("hostNetwork" in pod_of(found)["spec"]) == bool(patches)
    return found


@pytest.fixture(params=["", "edge.yaml", "edge.yaml tun-from-plugin.yaml", "edge.yaml tun-privileged.yaml",
                        "edge.yaml site.yaml"],
                ids=["transit", "edge", "plugin", "privileged", "site"])
def objects(request, tmp_path):
    return build(tmp_path, *request.param.split())


def pod_of(objects):
    return objects["Deployment", "shortpipe"]["spec"]["template"]


def test_every_object_fits_the_api(objects):
    assert {kind for kind, _ in objects} == {"ConfigMap", "Secret", "Deployment", "Service"}
    for (kind, _), each in objects.items():
        check_type(each, f"V1{kind}", kind)


def test_the_objects_fit_each_other_and_the_program(objects):
    pod = pod_of(objects)
    [container] = pod["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    service = objects["Service", "shortpipe"]["spec"]
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    assert [(ports[port["targetPort"]], port.get("protocol", "TCP")) for port in service["ports"]] == [
        (7443, "TCP"), (7443, "UDP")]

    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    network, key = mounts["/etc/shortpipe"]["projected"]["sources"]
    assert list(objects["ConfigMap", network["configMap"]["name"]]["data"]) == ["network.yaml"]
    assert list(objects["Secret", key["secret"]["name"]]["data"]) == ["node.key"]

    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    variables |= objects["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    for probe in container["livenessProbe"]["httpGet"], container["readinessProbe"]["httpGet"]:
        assert variables["SHORTPIPE_HTTP"] == f"{probe.get('host', '0.0.0.0')}:{ports[probe['port']]}"
    command, *flags = container["args"]
    help_text = subprocess.check_output([SHORTPIPE, command, "--help"], text=True)
    assert {*flags, *variables} <= set(re.findall(r"[\w-]+", help_text))


def test_a_plugins_device_replaces_the_mounted_one(tmp_path):
    pod = pod_of(build(tmp_path, "edge.yaml", "tun-from-plugin.yaml"))["spec"]
    [container] = pod["containers"]
    assert [each["name"] for each in pod["volumes"] + container["volumeMounts"]] == ["settings", "settings"]
    assert container["resources"]["limits"] == {"memory": "1Gi", "example.net/tun": "1"}


def test_a_sites_pods_take_their_names_and_keys_from_their_machines(tmp_path):
    objects = build(tmp_path, "edge.yaml", "site.yaml")
    [container] = pod_of(objects)["spec"]["containers"]
    names = [variable["name"] for variable in container["env"]]
    # A variable can refer only to those before it.
    assert names.index("SHORTPIPE_NODE") < names.index("SHORTPIPE_KEY_FILE")
    assert objects["Deployment", "shortpipe"]["spec"]["replicas"] == 2


def test_a_privileged_edge_does_not_forbid_escalation(tmp_path):
    """The API server refuses a pod that says both."""
    [container] = pod_of(build(tmp_path, "edge.yaml", "tun-privileged.yaml"))["spec"]["containers"]
    assert container["securityContext"]["privileged"] and container["securityContext"]["allowPrivilegeEscalation"]
