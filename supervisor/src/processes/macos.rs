//! Processes on macOS, from libproc and sysctl.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use belay_protocol::supervisor::Process;
use nix::libc;

use super::info::ProcessInfo;

/// The maximum combined size of a process's arguments and environment.
const ARG_MAX: usize = 1 << 20;

pub fn pids() -> Vec<i32> {
    // SAFETY: without a buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut pids = vec![0_i32; count.max(0) as usize + 256];
    // SAFETY: the buffer has the size that is passed.
    let count = unsafe {
        libc::proc_listallpids(
            pids.as_mut_ptr().cast(),
            size_of_val(pids.as_slice()) as i32,
        )
    };
    pids.truncate(count.max(0) as usize);
    pids
}

pub fn describe(pid: i32) -> Option<ProcessInfo> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: the buffer has the size that is passed.
    let filled = unsafe {
        libc::proc_pidinfo(
            pid,
            libc::PROC_PIDTBSDINFO,
            0,
            info.as_mut_ptr().cast(),
            size,
        )
    };
    // SAFETY: the structure holds only integers, for which zeros are valid too.
    let info = unsafe { info.assume_init() };
    if filled != size || info.pbi_status == libc::SZOMB {
        return None;
    }
    Some(ProcessInfo {
        process: Process {
            pid,
            birth: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        },
        parent: info.pbi_ppid as i32,
        group: info.pbi_pgid as i32,
    })
}

pub fn environment(pid: i32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    let mut buffer = vec![0_u8; ARG_MAX];
    let mut size = buffer.len();
    // SAFETY: the name and the buffer have the sizes that are passed.
    if unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        )
    } != 0
    {
        return None;
    }
    // The buffer holds the argument count, the program's path, padding, the arguments, and then the
    // environment.
    let (count, rest) = buffer.get(..size)?.split_first_chunk()?;
    let strings = rest
        .split(|byte| *byte == 0)
        .skip(1)
        .skip_while(|string| string.is_empty());
    Some(
        strings
            .skip(i32::from_ne_bytes(*count) as usize)
            .collect::<Vec<_>>()
            .join(&0),
    )
}
