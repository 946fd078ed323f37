"""Small archives in CIFAR's official layouts."""

import io
import pickle
import tarfile

import numpy as np


def random_cifar(classes, seed=0):
    random = np.random.default_rng(seed)
    labels = {"train": np.arange(classes * 10) % classes, "test": np.arange(classes * 2) % classes}
    return {
        part: (random.integers(256, size=(len(values), 32, 32, 3), dtype=np.uint8), values)
        for part, values in labels.items()
    }


def cifar_members(parts, binary=False, protocol=2):
    count = parts["train"][1].max() + 1
    names = [f"kind{count}_{label}" for label in range(count)]
    batches = {
        part: (x.transpose(0, 3, 1, 2).reshape(len(x), -1), y) for part, (x, y) in parts.items()
    }
    if count == 10:
        fifths = zip(*(np.array_split(array, 5) for array in batches["train"]), strict=True)
        batches = {"test_batch": batches["test"]} | {
            f"data_batch_{k}": v for k, v in enumerate(fifths, 1)
        }
    if binary:
        top, meta = (
            ("cifar-10-batches-bin", "batches.meta.txt")
            if count == 10
            else ("cifar-100-binary", "fine_label_names.txt")
        )
        members = {meta: "\n".join(names).encode() + b"\n\n"}
        for name, (rows, labels) in batches.items():
            heads = [labels] if count == 10 else [labels // 5, labels]
            members[f"{name}.bin"] = np.column_stack([*heads, rows]).astype(np.uint8).tobytes()
    else:
        top, meta, fine = (
            ("cifar-10-batches-py", "batches.meta", "")
            if count == 10
            else ("cifar-100-python", "meta", "fine_")
        )
        contents = {
            name: {"data": x, f"{fine}labels": y.tolist()} for name, (x, y) in batches.items()
        }
        contents[meta] = {f"{fine}label_names": names}
        members = {name: pickle.dumps(content, protocol) for name, content in contents.items()}
    return {f"{top}/{name}": content for name, content in members.items()}


def write_archive(path, members):
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def write_folder(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return (folder / name).parent
