//! The interface's constants and records. A pointer in a record is its address.

#![allow(dead_code, reason = "enumerations are whole, and most fields are only read from C")]
#![allow(non_upper_case_globals, reason = "operations are named as their functions")]

macro_rules! constants {
    ($($module:ident $prefix:literal { $($name:ident = $value:literal,)* })*) => {
        $(pub(crate) mod $module { $(pub(crate) const $name: i32 = $value;)* })*

        #[cfg(test)]
        const CONSTANTS: &[(&str, &str, i32)] = &[$($(($prefix, stringify!($name), $module::$name),)*)*];
    };
}

macro_rules! records {
    ($($name:ident $c_name:literal { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub(crate) struct $name { $(pub(crate) $field: $type,)* }

            const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())*);
            // SAFETY: the fields are numbers, and the assertion shows that there is no padding.
            unsafe impl bytemuck::Zeroable for $name {}
            // SAFETY: as above.
            unsafe impl bytemuck::Pod for $name {}
        )*

        /// Each name, size and alignment, and each field's name, offset and size.
        #[cfg(test)]
        const RECORDS: &[(&str, usize, usize, &[(&str, usize, usize)])] = &[$((
            $c_name,
            size_of::<$name>(),
            align_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)*],
        ),)*];
    };
}

include!("generated/types.rs");

/// A record whose first field is its size, with nothing else set.
pub(crate) fn sized<T: bytemuck::Pod>() -> T {
    let mut record = T::zeroed();
    bytemuck::bytes_of_mut(&mut record)[..8].copy_from_slice(&size_of::<T>().to_ne_bytes());
    record
}

/// The items of a C array. Null stands for none.
///
/// # Safety
/// `start` is null, or points to `count` items that live for `'a`.
pub(crate) unsafe fn items<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: as for this function.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

#[cfg(test)]
mod tests {
    use wavetap_testbed::needs;
    use wavetap_testbed::rocprofiler::Interface;

    #[test]
    fn every_value_size_and_offset_is_that_of_the_tables() {
        let Some(data) = needs::shared_data() else { return };
        let tables = Interface::load(&data).unwrap();
        for &(prefix, name, value) in super::CONSTANTS {
            let constant = (format!("{prefix}{}", name.trim_start_matches('_')), value.into());
            assert!(tables.enums.iter().any(|(_, all)| all.contains(&constant)), "{constant:?}");
        }
        for &(name, size, align, fields) in super::RECORDS {
            let record = tables.record(name).unwrap();
            assert_eq!((size, align), (record.size, record.align), "{name}");
            for &(field, offset, size) in fields.iter().filter(|it| !it.0.starts_with("padding_")) {
                let field = field.trim_start_matches("r#");
                let due = record.fields.iter().find(|it| it.name == field).unwrap();
                assert_eq!((offset, size), (due.offset, due.size), "{name}.{field}");
            }
        }
    }
}
