//! Files, their metadata and their errors.

use std::{fs, io};

use tenuto::{DType, ErrorKind, File, Format, LoadOptions, Result, SaveOptions, Value};

use crate::{Folder, counting, refused, values};

#[test]
fn each_format_keeps_names_order_and_values() -> Result<()> {
    let folder = Folder::new("formats");
    let file = File::from_iter([("z", counting([2, 2]).transpose()?), ("é", counting([1]))]);
    let (options, path) = (
        |format| SaveOptions::new().format(format),
        folder.0.join("a"),
    );
    for (start, options) in [
        (&b"\x78\0\0\0\0\0\0\0{"[..], options(Format::Safetensors)),
        (b"{", options(Format::Sharded).shard_bytes(1)),
        (
            b"GGUF\0\0\0\x02",
            options(Format::Gguf).version(2).big_endian(true),
        ),
        (
            b"PK\x03\x04\x2d\0\0\x08\x08",
            options(Format::Npz).compress(true),
        ),
    ] {
        file.save_with(&path, options)?;
        assert!(fs::read(&path).unwrap().starts_with(start), "{options:?}");
        let loaded = File::load(&path)?;
        assert_eq!([&loaded.tensors[0].0, &loaded.tensors[1].0], ["z", "é"]);
        assert_eq!(values(loaded.tensor("z").unwrap()), [0.0, 2.0, 1.0, 3.0]);
        assert!(loaded.tensor("y").is_none());
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
    Ok(())
}

#[test]
fn metadata_keeps_its_types() -> Result<()> {
    let folder = Folder::new("metadata");
    let (path, mut file) = (
        folder.0.join("a.gguf"),
        File::from_iter([("x", counting([1]))]),
    );
    file.metadata = vec![
        ("count".into(), 7_u16.into()),
        ("scores".into(), vec![0.5_f64, 2.0].into()),
        ("words".into(), vec!["a\0b", "é"].into()),
        ("raw".into(), Value::Bytes(vec![0xff])),
    ];
    file.save(&path)?;
    let loaded = File::load_with(&path, LoadOptions::new().metadata_only(true).mmap(false))?;
    let numbers = |key| loaded.value(key).and_then(Value::as_numbers).unwrap();
    assert_eq!(
        (numbers("count").dtype(), numbers("count").rank()),
        (DType::U16, 0)
    );
    assert_eq!(
        (numbers("scores").dtype(), values(numbers("scores"))),
        (DType::F64, vec![0.5, 2.0])
    );
    let words = loaded.value("words").and_then(Value::as_list).unwrap();
    assert_eq!(
        [words[0].as_text(), words[1].as_text()],
        [Some("a\0b"), Some("é")]
    );
    assert!(matches!(loaded.value("raw"), Some(Value::Bytes(raw)) if raw == &[0xff]));
    assert!(loaded.tensors.is_empty());

    refused(
        file.save(path.with_extension("safetensors")),
        ErrorKind::DType,
        "save",
    );
    file.metadata.push(("count".into(), "again".into()));
    refused(file.save(&path), ErrorKind::Argument, "file_add_key");
    Ok(())
}

#[test]
fn tensors_are_listed_chosen_and_loaded_from_memory() -> Result<()> {
    let folder = Folder::new("names");
    let path = folder.0.join("a.safetensors");
    File::from_iter([("z", counting([2, 3])), ("é", counting([2]))]).save(&path)?;
    let listed = &File::list_tensors(&path)?[0];
    assert_eq!(
        (&*listed.name, &*listed.dtype, &*listed.shape),
        ("z", "float32", &[2, 3][..])
    );
    assert!(listed.is_loadable);

    let (bytes, options) = (fs::read(&path).unwrap(), LoadOptions::new());
    assert_eq!(File::load_bytes(&bytes)?.tensors.len(), 2);
    for chosen in [
        File::load_names(&path, &["é"], options)?,
        File::load_bytes_with(&bytes, Some(&["é"]), options)?,
    ] {
        assert_eq!(
            (chosen.tensors.len(), values(&chosen.tensors[0].1)),
            (1, vec![0.0, 1.0])
        );
    }
    assert!(File::load_names(&path, &[], options)?.tensors.is_empty());
    refused(
        File::load_names(&path, &["y"], options),
        ErrorKind::File,
        "load",
    );
    refused(File::load_bytes(&[]), ErrorKind::File, "load_bytes");
    Ok(())
}

#[test]
fn a_failure_converts_to_its_kind_of_io_error() {
    let kind = |path| io::Error::from(File::load(path).unwrap_err()).kind();
    assert_eq!(kind("missing.gguf"), io::ErrorKind::NotFound);
    assert_eq!(kind("Cargo.toml"), io::ErrorKind::InvalidData);
    refused(File::load("Cargo.toml"), ErrorKind::File, "load");
    refused(File::load("a\0b"), ErrorKind::Argument, "load");
}
