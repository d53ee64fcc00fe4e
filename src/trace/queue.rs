//! Puts the records of work-groups in order, however the groups were run, and writes them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{io, mem};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::line::Form;
use super::spool::{Spool, Tape};
use super::{Block, Body, Buffer, Dpas, Error, Launch, Place, Position, Record, Writer};
use crate::block::Payload;

/// The fixed part of a record on a tape. Its images follow it.
#[derive(Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Entry {
    pub step: u64,
    pub dpas: u64,
    pub payload: Payload,
    /// What [`Queue::add_site`] gave.
    pub site: u64,
    pub image_bytes: [u16; 4],
}

/// An instruction, and the buffer that it reached.
pub(super) type Site = (Arc<Place>, Form, Option<Arc<Buffer>>);

pub(super) struct Group {
    pub index: u64,
    pub id: [u32; 3],
    /// One for each thread.
    pub tapes: Vec<Tape>,
}

pub(super) struct Queue<'a> {
    writer: &'a mut Writer,
    launch: Arc<Launch>,
    sites: Vec<Site>,
    waiting: BTreeMap<u64, Group>,
    /// The index of the group whose turn it is.
    next: u64,
    unfinished: u64,
    failure: Option<io::Error>,
}

impl<'a> Queue<'a> {
    pub fn new(writer: &'a mut Writer, launch: Launch, groups: u64) -> Self {
        let (sites, waiting, next, failure) = Default::default();
        Self { writer, launch: launch.into(), sites, waiting, next, unfinished: groups, failure }
    }

    pub fn add_site(&mut self, site: Site) -> u64 {
        self.sites.push(site);
        self.sites.len() as u64 - 1
    }

    /// Takes a group that will do no more, and writes those whose turn has come.
    pub fn add(&mut self, mut group: Group, is_finished: bool, spool: &Spool) {
        self.unfinished -= u64::from(is_finished);
        if group.index != self.next {
            group.tapes.iter_mut().for_each(|tape| tape.shelve(spool));
            self.waiting.insert(group.index, group);
            return;
        }
        let mut due = Some(group);
        while let Some(group) = due {
            self.write(group, spool);
            self.next += 1;
            due = self.waiting.remove(&self.next);
        }
    }

    pub fn finish(&mut self, spool: &Spool) -> Result<(), Error> {
        if self.unfinished != 0 {
            self.writer.cut_short();
        }
        mem::take(&mut self.waiting).into_values().for_each(|group| self.write(group, spool));
        self.writer.attempt(|_| self.failure.take().map_or(Ok(()), Err))
    }

    fn write(&mut self, group: Group, spool: &Spool) {
        for (tape, thread) in group.tapes.into_iter().zip(0..) {
            if self.failure.is_none() {
                self.failure =
                    tape.play(spool, |page| self.write_page(group.id, thread, page)).err();
            }
        }
    }

    fn write_page(&mut self, group: [u32; 3], thread: u32, mut page: &[u8]) -> io::Result<()> {
        while let Ok((entry, rest)) = Entry::read_from_prefix(page) {
            page = rest;
            let images = entry.image_bytes.map(|len| page.split_off(..len.into()).unwrap_or(&[]));
            let (place, form, buffer) = self.sites[entry.site as usize].clone();
            let body = match (form, images) {
                (Form::Block(message), [memory, registers, ..]) => {
                    let sent = (message, entry.payload);
                    Body::Block(Block::new(sent, self.launch.arch, buffer, memory, registers))
                }
                (Form::Dpas(form), [a, b, c, d]) => {
                    Body::Dpas(Dpas { form, a: a.into(), b: b.into(), c: c.into(), d: d.into() })
                }
                (Form::LeftOut, _) => continue,
            };
            let position = Position { group, thread, step: entry.step, dpas: entry.dpas };
            let (launch, place) = (self.launch.clone(), Some(place));
            self.writer.put_record(&Record { launch, place, position, body })?;
        }
        Ok(())
    }
}
