"""The install on the emulated GPU, from each language, and what it says where there is none."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT, PREFIX = Path(__file__).parents[2], Path(os.environ["TENUTO_PREFIX"])


def output_of(command, environment):
    return subprocess.check_output(command, text=True, env=environment)


def test_masks_and_huge_values(emulated):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/python/test_masking.py"]
    subprocess.run(command, check=True, env=emulated | {"TENUTO_TEST_DEVICE": "cuda"})


def test_python(emulated):
    code = """
import tenuto as tn
x = tn.tensor([1.0, 2.0], requires_grad=True)
y = x.to("cuda:1")
(y @ y).backward()
tn.cuda.synchronize("cuda:1")
tn.cuda.set_allow_tf32(True)
print(tn.cuda.device_count(), tn.cuda.is_available(), tn.cuda.is_tf32_allowed(), y.detach(), x.grad)
try:
    y.detach().to_numpy()
except tn.DeviceError as error:
    print(error)
"""
    assert output_of([sys.executable, "-c", code], emulated).splitlines() == [
        "2 True True tensor([1, 2], dtype=float32, device=cuda:1) tensor([2, 4], dtype=float32)",
        'to_numpy: the tensor is not on the CPU; move it with to("cpu")',
    ]


def test_aakaars_calls_on_a_gpu(emulated):
    code = """
import numpy as np
import tenuto as aakaar
array = np.array([[1.0, 2.0], [3.0, 4.0]], dtype=np.float32)
print(aakaar.from_numpy(array, device="cuda"))
x = aakaar.rand((100, 100), device="cpu")
for moved in (x.to_device("cuda"), x.to("cuda")):
    print(moved.device, moved.to("cpu").device, moved.to("cpu").tolist() == x.tolist())
a, b = aakaar.rand((128, 256), device="cuda"), aakaar.rand((256, 64), device="cuda")
c = a @ b
print(c.device, c.shape, np.allclose(c.cpu(), a.cpu().numpy() @ b.cpu().numpy()))
"""
    assert output_of([sys.executable, "-c", code], emulated).splitlines() == [
        "tensor([[1, 2],",
        "        [3, 4]], dtype=float32, device=cuda:0)",
        *["cuda:0 cpu True"] * 2,
        "cuda:0 (128, 64) True",
    ]


def test_python_exchanges_and_stores_a_gpus_tensors(emulated):
    code = """
import copy, pickle
import numpy as np, pytest
import tenuto as tn

class Producer:
    def __dlpack_device__(self):
        return x.__dlpack_device__()
    def __dlpack__(self, **keywords):
        self.stream = keywords["stream"]
        return x.__dlpack__(**keywords)

x, producer = tn.tensor([1.0, 2.0], device="cuda:1"), Producer()
assert tn.__array_namespace_info__().devices() == ("cpu", "cuda:0", "cuda:1")
assert x.__dlpack_device__() == (2, 1)
tn.from_dlpack(producer).add_(1)
assert producer.stream == tn._native.stream("cuda:1") > 2
assert tn.from_dlpack(producer, device="cpu").numpy().tolist() == np.from_dlpack(x, device="cpu").tolist() == [2, 3]
assert producer.stream is None
assert tn.from_dlpack(np.ones(1), device="cuda").device == tn.from_dlpack(x, device="cuda").device == "cuda:0"
for stream in (None, -1, 1, 2):
    assert tn.from_dlpack(x.__dlpack__(stream=stream)).tolist() == [2, 3]
for refused in (
    lambda: x.__dlpack__(stream=0),
    lambda: x.__dlpack__(stream=1, dl_device=(1, 0)),
    lambda: tn.from_dlpack(x, device="cpu", copy=False),
    lambda: tn.from_dlpack(np.ones(1), device="cuda", copy=False),
):
    pytest.raises(tn.ExchangeError, refused)
x[:1] = [5]
print(pickle.loads(pickle.dumps(x)), copy.deepcopy(x), tn.zeros_like(x).device)
"""
    shown = "tensor([5, 3], dtype=float32, device=cuda:1)"
    assert output_of([sys.executable, "-c", code], emulated) == f"{shown} {shown} cuda:1\n"


def test_perl(emulated):
    code = """
my $x = tensor([1, 2], requires_grad => 1);
my $y = $x->to('cuda');
$y->matmul($y)->backward;
Tenuto::CUDA::synchronize();
Tenuto::CUDA::set_allow_tf32(1);
print join ' ', Tenuto::CUDA::is_available(), Tenuto::CUDA::is_tf32_allowed(), $y->device, @{ $x->grad->to_array };
"""
    assert output_of(["perl", "-MTenuto=tensor", "-e", code], emulated) == "1 1 cuda:0 2 4"


def test_rust(emulated):
    command = ["cargo", "test", "-q", "--offline", f"--manifest-path={ROOT}/bindings/rust/Cargo.toml", "--tests"]
    assert " 1 passed" in output_of([*command, "--", "--ignored", "cuda::"], emulated)


WHY_NOT = """
import tenuto as tn
assert not tn.cuda.is_available()
try:
    tn.ones(1).to("cuda")
except tn.DeviceError as error:
    print(error)
"""


def test_a_missing_device_is_named(emulated):
    message = output_of([sys.executable, "-c", WHY_NOT], emulated | {"TENUTO_DOUBLE_DEVICES": "0"})
    assert message.startswith("to_device: cuda:0: a GPU is missing")


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"TENUTO_DOUBLE_DRIVER_VERSION": "11080"}, "the NVIDIA driver is too old: it runs CUDA 11.8"),
        ({"TENUTO_DOUBLE_ARCHITECTURE": "61"}, "the GPU is too old: cuda:. is sm_61"),
        ({"TENUTO_DOUBLE_ARCHITECTURE": "70"}, r"the GPU is too old for CUDA \d+: cuda:. is sm_70"),
    ],
)
def test_a_gpu_that_can_run_no_kernel_is_not_available(emulated, machine, cause):
    assert re.search(cause, output_of([sys.executable, "-c", WHY_NOT], emulated | machine))


def test_cuda_12_is_found_where_pip_puts_it_and_named_where_it_is_not(emulated, tmp_path):
    doubles = Path(emulated["LD_LIBRARY_PATH"])
    if (doubles / "libnvrtc.so.12").exists() or list(Path("/usr/local").glob("cuda*/lib64/libnvrtc.so.12")):
        pytest.skip("CUDA 12 is installed")
    older = emulated | {"TENUTO_DOUBLE_DRIVER_VERSION": "12040", "VIRTUAL_ENV": str(tmp_path / "env[1]")}
    message = output_of([sys.executable, "-c", WHY_NOT], older)
    assert "CUDA 13: the driver is too old for it. CUDA 12: NVRTC is missing: libnvrtc.so.12 is not on" in message
    for package, stem, version in [("cuda_nvrtc", "libnvrtc", 12), ("cufft", "libcufft", 11)]:
        folder = tmp_path / "env[1]/lib/python3.12/site-packages/nvidia" / package / "lib"
        folder.mkdir(parents=True)
        shutil.copy(doubles / f"{stem}.so.{version + 1}", folder / f"{stem}.so.{version}")
    code = "import tenuto as tn; print(tn.fft.fft(tn.ones(2, device='cuda'))[0].item())"
    assert output_of([sys.executable, "-c", code], older) == "(2+0j)\n"


@pytest.mark.usefixtures("emulated")
def test_a_missing_plug_in_is_named(tmp_path):
    shutil.copytree(PREFIX / "lib", tmp_path / "lib", symlinks=True, ignore=shutil.ignore_patterns("*_cuda.so"))
    message = output_of([sys.executable, "-c", WHY_NOT], os.environ | {"PYTHONPATH": str(tmp_path / "lib/python")})
    assert message.startswith("to_device: cuda:0: the plug-in is missing")


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a driver")
@pytest.mark.usefixtures("emulated")
def test_a_missing_driver_is_named():
    message = output_of([sys.executable, "-c", WHY_NOT], os.environ)
    assert re.match("to_device: cuda:0: (the NVIDIA driver|a GPU) is missing", message)


def test_the_bundle_starts_in_an_empty_folder_and_says_when_there_is_no_gpu(emulated, tmp_path):
    archive = tmp_path / "bundle.tar.gz"
    subprocess.run([ROOT / "run", "gpu-bundle", archive], check=True, capture_output=True)
    assert archive.stat().st_size < 60e6
    with tarfile.open(archive) as bundle:
        assert not [name for name in bundle.getnames() if "libcuda" in name], "the doubles stay behind"
        bundle.extractall(tmp_path, filter="tar")
    bare = {"PATH": os.defpath, "LD_LIBRARY_PATH": emulated["LD_LIBRARY_PATH"], "TENUTO_DOUBLE_DEVICES": "0"}
    result = subprocess.run([tmp_path / "tenuto-gpu/run"], env=bare, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("There is no GPU to test on. cuda_device_count: a GPU is missing")


def test_recurrent_layers(emulated):
    tests = [ROOT / "tests/python/test_recurrent.py", "-k", "on_the_device"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    subprocess.run(command, check=True, env=emulated | {"TENUTO_TEST_DEVICE": "cuda"})
