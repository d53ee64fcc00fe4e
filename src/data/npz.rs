//! NumPy's `.npz` archives, which are ZIP files of `.npy` members.

use std::fs::File;
use std::io::{self, BufReader, Read};

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use super::array::select_name;
use super::{Array, npy};

/// Reads the array `name`, or the only array if `name` is `None`.
pub(super) fn read(file: File, name: Option<&str>) -> io::Result<Array> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file, &mut buffer).map_err(io::Error::other)?;
    let (mut headers, mut names, mut members) =
        (archive.entries(&mut buffer), Vec::new(), Vec::new());
    while let Some(header) = headers.next_entry().map_err(io::Error::other)? {
        let path = String::from_utf8_lossy(header.file_path().as_bytes()).into_owned();
        names.push(path.strip_suffix(".npy").unwrap_or(&path).to_owned());
        members.push((header.wayfinder(), header.compression_method()));
    }
    let (location, compression) = members[select_name(&names, name)?];
    let entry = archive.get_entry(location).map_err(io::Error::other)?;
    let decompressor: Box<dyn Read> = match compression {
        CompressionMethod::STORE => Box::new(entry.reader()),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.reader())),
        other => return Err(io::Error::other(format!("compression {other:?} is not supported"))),
    };
    let mut member = BufReader::new(entry.verifying_reader(decompressor));
    let array = npy::read(&mut member)?;
    // The checksum is verified at the end of the member.
    match member.read(&mut [0])? {
        0 => Ok(array),
        _ => Err(io::Error::other("the member is longer than its header declares")),
    }
}
