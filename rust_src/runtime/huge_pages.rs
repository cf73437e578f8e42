//! Maps large buffers on huge pages. On ordinary pages, the faults of a fresh result cost
//! more than computing it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const HUGE_PAGE: usize = 2 << 20;
/// A multiple of the ordinary page on every processor.
const PAGE: usize = 64 << 10;
const LARGE: usize = 3 << 20;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

fn is_large(layout: Layout) -> bool {
    layout.size() >= LARGE && layout.align() <= HUGE_PAGE
}

/// Zeroed memory that starts on the edge of a huge page, or null.
fn map(size: usize) -> *mut u8 {
    let size = size.next_multiple_of(PAGE);
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: this makes a new mapping, and gives back only its own two ends.
    unsafe {
        let mapped = libc::mmap(null_mut(), size + HUGE_PAGE, access, kind, -1, 0);
        if mapped == libc::MAP_FAILED {
            return null_mut();
        }
        let skip = mapped.addr().next_multiple_of(HUGE_PAGE) - mapped.addr();
        if skip > 0 {
            libc::munmap(mapped, skip);
        }
        libc::munmap(mapped.byte_add(skip + size), HUGE_PAGE - skip);
        libc::madvise(mapped.byte_add(skip), size, libc::MADV_HUGEPAGE);
        mapped.byte_add(skip).cast()
    }
}

// SAFETY: the layout alone says which of the two sources a buffer comes from and goes back to.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_large(layout) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_large(layout) { map(layout.size()) } else { unsafe { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if is_large(layout) {
            unsafe { libc::munmap(start.cast(), layout.size().next_multiple_of(PAGE)) };
        } else {
            unsafe { System.dealloc(start, layout) }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_vector_keeps_its_values_as_it_grows_and_shrinks() {
        let mut values = Vec::new();
        (0..3_000_000u32).for_each(|value| values.push(value));
        assert!(values.iter().copied().eq(0..3_000_000));
        values.truncate(10);
        values.shrink_to_fit();
        assert!(values.into_iter().eq(0..10));
    }
}
