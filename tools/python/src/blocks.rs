//! Batches of descriptors, as packed [`FlatDescriptor`] records. A lone one is a batch of one.

use std::collections::BTreeMap;
use std::ops::Range;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use numpy::{PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use xesim::Arch;
use xesim::block::{Access, Descriptor, Faults, Message, Operation, Payload, Rule, Site};
use xesim::host::Simd;
use xesim_c::{FlatDescriptor, FlatMessage, explain};
use zerocopy::{FromBytes, IntoBytes, Unalign};

use crate::arguments::{parse_arch, parse_rules, to_value_error};
use crate::memory::{Bytes, readable, writable};

type Record = Unalign<FlatDescriptor>;
type Records<'py> = PyReadonlyArray1<'py, u8>;
/// The first guest address of an allocation, and the first past it.
type Extent = Option<(u64, u64)>;

fn flat<'a>(records: &'a Records) -> PyResult<&'a [Record]> {
    FromBytes::ref_from_bytes(records.as_slice()?).map_err(to_value_error)
}

/// Visits each descriptor with its index. In a batch, an error names the index too.
#[inline(always)]
fn for_each(
    records: &Records,
    mut visit: impl FnMut(usize, &Descriptor) -> Result<(), Box<dyn std::error::Error>>,
) -> PyResult<()> {
    let records = flat(records)?;
    for (index, record) in records.iter().enumerate() {
        let outcome = Descriptor::try_from(&record.get()).map_err(Into::into);
        if let Err(why) = outcome.and_then(|descriptor| visit(index, &descriptor)) {
            return Err(match records.len() {
                1 => to_value_error(why),
                _ => to_value_error(format!("descriptor {index}: {why}")),
            });
        }
    }
    Ok(())
}

fn only(record: &Records) -> PyResult<Descriptor> {
    let flat = FlatDescriptor::read_from_bytes(record.as_slice()?).map_err(to_value_error)?;
    Descriptor::try_from(&flat).map_err(to_value_error)
}

fn packed(message: Option<Message>, desc: u64) -> PyResult<Vec<u8>> {
    let message =
        message.ok_or_else(|| to_value_error(format!("{desc:#x} is not a 2D block message")))?;
    Ok(FlatMessage::from(message).as_bytes().into())
}

#[pyfunction]
pub fn decode_send(desc: u32, exdesc: u32) -> PyResult<Vec<u8>> {
    packed(Message::from_send(desc, exdesc, 0), desc.into())
}

#[pyfunction]
pub fn decode_sendg(desc: u64, prefetch: bool) -> PyResult<Vec<u8>> {
    packed(Message::from_sendg(desc, prefetch, 0), desc)
}

#[pyfunction]
pub fn encode_send(record: Records) -> PyResult<(u32, u32)> {
    only(&record)?.encode().and_then(|(message, _)| message.to_send()).map_err(to_value_error)
}

#[pyfunction]
pub fn describe(record: Records) -> PyResult<String> {
    Ok(only(&record)?.to_string())
}

#[pyfunction]
pub fn decode(
    payloads: PyReadonlyArray2<u32>,
    message: &[u8],
    mut records: PyReadwriteArray1<u8>,
) -> PyResult<()> {
    let message = FlatMessage::read_from_bytes(message).map_err(to_value_error)?;
    let message = Message::try_from(message).map_err(to_value_error)?;
    let records = <[Record]>::mut_from_bytes(records.as_slice_mut()?).map_err(to_value_error)?;
    let rows = payloads.as_slice()?.chunks_exact(payloads.shape()[1].max(8));
    for (record, dwords) in records.iter_mut().zip(rows.filter_map(<[u32]>::first_chunk)) {
        record.set(Descriptor::new(&message, &Payload::from_dwords(*dwords)).into());
    }
    Ok(())
}

#[pyfunction]
pub fn encode(records: Records, mut payloads: PyReadwriteArray2<u32>) -> PyResult<()> {
    let payloads = payloads.as_slice_mut()?.as_chunks_mut().0;
    for_each(&records, |index, descriptor| {
        payloads[index] = Payload::try_from(descriptor)?.dwords();
        Ok(())
    })
}

/// Writes each descriptor's errors and warnings, a bit for each rule.
#[pyfunction]
pub fn faults(
    records: Records,
    arch: &str,
    allocation: Extent,
    allow: Vec<String>,
    mut masks: PyReadwriteArray2<u64>,
) -> PyResult<()> {
    let (arch, allow, masks) =
        (parse_arch(arch)?, parse_rules(&allow)?, masks.as_slice_mut()?.as_chunks_mut().0);
    for_each(&records, |index, descriptor| {
        let faults = descriptor.faults(arch, allocation.map(|(start, end)| start..end));
        let xesim_c::Faults { errors, warnings } = faults.without(allow).into();
        masks[index] = [errors, warnings];
        Ok(())
    })
}

/// A violation's JSON, and what that lacks.
#[derive(IntoPyObject)]
pub struct Finding {
    json: String,
    message: String,
    text: String,
    index: usize,
    count: usize,
}

/// A finding for each rule, told for the first descriptor that breaks it, with a count.
#[pyfunction]
pub fn findings(
    records: Records,
    arch: &str,
    allocation: Extent,
    allow: Vec<String>,
) -> PyResult<Vec<Finding>> {
    let (arch, allow) = (parse_arch(arch)?, parse_rules(&allow)?);
    let allocation = allocation.map(|(start, end)| start..end);
    let mut firsts = BTreeMap::new();
    for_each(&records, |index, descriptor| {
        let faults @ Faults { errors, .. } =
            descriptor.faults(arch, allocation.clone()).without(allow);
        for rule in faults.all().iter() {
            firsts.entry((!errors.contains(rule), rule)).or_insert((index, *descriptor, 0)).2 += 1;
        }
        Ok(())
    })?;

    let (total, mut findings) = (flat(&records)?.len(), Vec::new());
    for ((_, rule), (index, descriptor, count)) in firsts {
        let violations = descriptor.violations(arch, allocation.clone());
        for violation in violations.iter().filter(|violation| violation.rule == rule) {
            let mut text = format!("{}\n  = descriptor: {descriptor}", explain(violation));
            if let (Rule::Allocation, Some(Range { start, end })) = (rule, &allocation) {
                text += &format!("\n  = buffer: from {start:#x} to {end:#x}");
            }
            if total > 1 {
                text += &format!("\n  = batch: {count} of {total}, first at index {index}");
            }
            let json = serde_json::to_string(violation).map_err(to_value_error)?;
            findings.push(Finding { json, message: violation.to_string(), text, index, count });
        }
    }
    Ok(findings)
}

/// Runs each message, preparing anew only where the shape changes.
fn for_each_access(
    records: &Records,
    arch: Arch,
    mut run: impl FnMut(usize, Access),
) -> PyResult<()> {
    let mut prepared: Option<Site> = None;
    for_each(records, |index, descriptor| {
        let (message, payload) = descriptor.encode()?;
        prepared.take_if(|site| !site.fits(&message, &payload));
        let site = prepared.get_or_insert_with(|| Site::new(message, &payload, arch, Simd::best()));
        run(index, site.access(&payload));
        Ok(())
    })
}

/// The bytes of the largest register image, if every message is an `op`.
fn image_bytes(records: &Records, arch: Arch, op: Operation) -> PyResult<usize> {
    let mut registers = 0;
    for_each(records, |_, descriptor| {
        registers = descriptor.data_registers(arch).max(registers);
        if descriptor.op == op {
            Ok(())
        } else {
            Err(format!("op is {}, not {op}", descriptor.op))?
        }
    })?;
    Ok(64 * registers)
}

/// The register images, a row each.
#[pyfunction]
pub fn load<'py>(
    records: Records<'py>,
    arch: &str,
    memory: Bytes<'py>,
    address: u64,
) -> PyResult<(Bytes<'py>, usize)> {
    let (arch, bytes) = (parse_arch(arch)?, readable(&memory)?);
    let size = image_bytes(&records, arch, Operation::Load)?;
    let zeros = memory.py().import("numpy")?.getattr("zeros")?;
    let images = zeros.call1((flat(&records)?.len() * size, "u1"))?.cast_into::<PyArray1<u8>>()?;
    let mut borrowed = images.readwrite();
    let rows = borrowed.as_slice_mut()?;
    for_each_access(&records, arch, |index, access| {
        access.load(address, bytes, &mut rows[index * size..][..size]);
    })?;
    Ok((images, size))
}

/// Stores the register images, which lie one after another.
#[pyfunction]
pub fn store(
    records: Records,
    arch: &str,
    memory: Bytes,
    address: u64,
    images: &[u8],
) -> PyResult<()> {
    let (arch, bytes) = (parse_arch(arch)?, writable(&memory)?);
    let size = image_bytes(&records, arch, Operation::Store)?;
    let (given, needed) = (images.len(), flat(&records)?.len() * size);
    if given != needed {
        return Err(to_value_error(format!("the registers have {given} bytes, and need {needed}")));
    }
    for_each_access(&records, arch, |index, access| {
        access.store(address, bytes, &images[index * size..][..size]);
    })
}
