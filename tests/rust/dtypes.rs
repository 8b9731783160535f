use tenuto::{
    DType, Device, ErrorKind, Kind, Result, Shape, Tensor, broadcast_shapes, result_type,
};

use crate::refused;

#[test]
fn names_parse_back() {
    for &dtype in DType::ALL {
        assert_eq!(dtype.to_string().parse(), Ok(dtype));
    }
    for device in [Device::Cpu, Device::Cuda(0), Device::Cuda(1 << 16)] {
        assert_eq!(device.to_string().parse(), Ok(device));
    }
    refused(
        "float33".parse::<DType>(),
        ErrorKind::DType,
        "dtype_from_name",
    );
    refused(
        "gpu".parse::<Device>(),
        ErrorKind::Device,
        "device_from_name",
    );
}

#[test]
fn each_kind_has_its_dtypes() {
    for (kind, count, first) in [
        (Kind::Bool, 1, DType::Bool),
        (Kind::SignedInteger, 4, DType::I8),
        (Kind::UnsignedInteger, 4, DType::U8),
        (Kind::Integral, 8, DType::I8),
        (Kind::RealFloating, 4, DType::F16),
        (Kind::ComplexFloating, 2, DType::C64),
        (Kind::Numeric, 14, DType::I8),
        (Kind::Quantized, 15, DType::Q4_0),
    ] {
        let members = Vec::from_iter(DType::ALL.iter().filter(|dtype| dtype.is(kind)));
        assert_eq!((members.len(), members[0]), (count, &first));
    }
}

#[test]
fn limits_are_those_of_rusts_types() -> Result<()> {
    let parts = DType::C128.finfo()?;
    assert_eq!(
        (parts.dtype, parts.min, parts.max),
        (DType::F64, f64::MIN, f64::MAX)
    );
    assert_eq!(
        (parts.eps, parts.smallest_normal),
        (f64::EPSILON, f64::MIN_POSITIVE)
    );
    assert_eq!(
        (DType::I64.iinfo()?.min, DType::U64.iinfo()?.max),
        (i64::MIN, u64::MAX)
    );
    refused(DType::I8.finfo(), ErrorKind::DType, "finfo");
    refused(DType::F32.iinfo(), ErrorKind::DType, "iinfo");
    Ok(())
}

#[test]
fn dtypes_promote() -> Result<()> {
    assert!(DType::F32.can_cast(DType::F64) && !DType::F64.can_cast(DType::F32));
    let operands = [Tensor::from_slice(&[1u8], 1)?, Tensor::scalar(1i64)?];
    assert_eq!(result_type(&operands, &[])?, DType::U8);
    assert_eq!(
        result_type(&operands, &[DType::Bool, DType::I8])?,
        DType::I16
    );
    refused(
        DType::U64.promote(DType::I8),
        ErrorKind::DType,
        "result_type",
    );
    Ok(())
}

#[test]
fn shapes_broadcast() -> Result<()> {
    let common = broadcast_shapes([Shape::new([4, 1, 0]), Shape::new([3, 1])])?;
    assert_eq!(common, [4, 3, 0]);
    assert_eq!(common.strides(), Tensor::zeros(&common)?.shape().strides());
    assert!(broadcast_shapes([(); 0])?.is_empty());
    refused(
        broadcast_shapes([2, 3]),
        ErrorKind::Shape,
        "broadcast_shapes",
    );
    Ok(())
}

#[test]
fn quantized_blocks_go_out_and_in() -> Result<()> {
    let x = Tensor::new([-2.0f32; 64], [2, 32], Device::Cpu, DType::Q4_0, false)?;
    assert_eq!((x.dtype(), x.block_axis()), (DType::Q4_0, Some(1)));
    let bytes = x.to_blocks()?.to_vec::<u8>()?;
    assert_eq!(bytes.len(), 2 * DType::Q4_0.bytes());
    let back = Tensor::from_vec(bytes, [2, 18])?.from_blocks(DType::Q4_0)?;
    assert_eq!(back.to_vec::<f32>()?, [-2.0; 64]);
    refused(x.copy_(1.0), ErrorKind::ReadOnly, "copy");
    Ok(())
}
