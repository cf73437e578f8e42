//! Asks Linux for huge pages under large buffers. On ordinary pages, the faults of a fresh result
//! cost more than computing it.

/// A smaller buffer would seldom cover a whole aligned page of 2 MB.
const LARGE: usize = 3 << 20;

/// Gives the advice for all of the capacity of `buffer`. It helps only pages not yet touched.
pub fn advise<T>(buffer: &Vec<T>) {
    let bytes = buffer.capacity() * size_of::<T>();
    if bytes < LARGE {
        return;
    }
    // SAFETY: the advice changes neither the contents of the pages nor the right to use them. A
    // refusal leaves ordinary pages, so it is ignored.
    unsafe {
        let before = buffer.as_ptr().addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = buffer.as_ptr().wrapping_byte_sub(before);
        libc::madvise(start.cast_mut().cast(), before + bytes, libc::MADV_HUGEPAGE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the kernel lists the mapping at `address` with the flag for huge pages.
    fn is_advised(address: usize) -> bool {
        let holds_address = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
            Some((start?..end?).contains(&address))
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_address(line) != Some(true));
        lines.find(|line| line.starts_with("VmFlags")).unwrap().contains(" hg")
    }

    #[test]
    fn only_the_buffers_named_are_advised() {
        let has_huge_pages = std::fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap();
        let [ours, other] = [(); 2].map(|()| Vec::<u8>::with_capacity(100 << 20));
        advise(&ours);
        assert_eq!(is_advised(ours.as_ptr().addr() + (99 << 20)), has_huge_pages);
        assert!(!is_advised(other.as_ptr().addr() + (50 << 20)));
    }
}
