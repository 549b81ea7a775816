//! One wrapper for every signature.
//!
//! A slot gets a stub of 16 bytes, which notes its own number and jumps to common code. That saves
//! the registers in which arguments come, and calls [`traced`], which passes them on together with
//! a copy of the arguments on the stack. So a thousand functions cost neither code nor build time.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::*};

use wavetap_engine::Call;

use super::function::{Layout, STACK_AT};
use super::{Traced, Values};

/// Twice what one copy of every runtime needs. ROCm runs on no other processor.
const STUBS: usize = if cfg!(target_arch = "x86_64") { 2048 } else { 0 };
const STUB_BYTES: usize = 16;
pub(super) const MAX_STACK_WORDS: usize = 20;

struct Wrapped {
    next: usize,
    traced: &'static Traced,
}

/// By stub.
static WRAPPED: [AtomicPtr<Wrapped>; STUBS] = [const { AtomicPtr::new(ptr::null_mut()) }; STUBS];

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".balign {stub_bytes}",
        ".set .Lwavetap_stub, 0",
        ".rept {stubs}",
        "endbr64",
        // The register is free at a call, and carries no argument.
        "mov r11d, offset .Lwavetap_stub",
        "jmp 2f",
        ".balign {stub_bytes}",
        ".set .Lwavetap_stub, .Lwavetap_stub + 1",
        ".endr",
        "2:",
        "sub rsp, {frame}",
        ".cfi_adjust_cfa_offset {frame}",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "movq [rsp + {floats}], xmm0",
        "movq [rsp + {floats} + 8], xmm1",
        "mov rdi, rsp",
        "mov esi, r11d",
        "call {traced}",
        "add rsp, {frame}",
        ".cfi_adjust_cfa_offset -{frame}",
        "ret",
        ".cfi_endproc",
        stubs = const STUBS,
        stub_bytes = const STUB_BYTES,
        floats = const super::function::FLOATS_AT,
        frame = const STACK_AT - 8,
        traced = sym traced,
    )
}

#[cfg(not(target_arch = "x86_64"))]
use traced as stubs;

fn stub(number: usize) -> usize {
    (stubs as *const () as usize).next_multiple_of(STUB_BYTES) + number * STUB_BYTES
}

pub(super) fn is_one(address: usize) -> bool {
    (stub(0)..stub(STUBS)).contains(&address)
}

/// The address of a function that calls `next` and reports that. `None` once the stubs are used up.
pub(super) fn around(next: usize, traced: &'static Traced) -> Option<usize> {
    // No lock, which a child that is forked meanwhile would find held.
    let new: &Wrapped = Box::leak(Box::new(Wrapped { next, traced }));
    let is_ours = |place: &AtomicPtr<Wrapped>| {
        let mut taken = place.load(Acquire);
        if taken.is_null() {
            let new = ptr::from_ref(new).cast_mut();
            taken = place.compare_exchange(taken, new, Release, Acquire).err().unwrap_or(new);
        }
        // SAFETY: it is not null, and so was leaked above.
        let taken = unsafe { &*taken };
        // A runtime that is shut down and started again offers the same functions.
        taken.next == next && ptr::eq(taken.traced, traced)
    };
    WRAPPED.iter().position(is_ours).map(stub)
}

/// Ends the call even if an exception from the program's own callback passes through.
struct Open<'a> {
    traced: &'static Traced,
    values: Values<'a>,
    call: Option<Call>,
    status: Option<i64>,
}

impl Drop for Open<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.traced.exit(self.call.take(), self.values, self.status);
    }
}

/// # Safety
/// `frame` is that which the stub of this number made.
unsafe extern "C-unwind" fn traced(frame: *const u64, stub: usize) -> u64 {
    // SAFETY: a stub is handed out only once its entry is set, and the frame is of a call of `next`.
    unsafe {
        let Wrapped { next, traced } = *WRAPPED.get_unchecked(stub).load(Acquire);
        let function = &traced.function;
        if !traced.matters() {
            return pass_on(next, frame, function.stack_words);
        }
        let values = Values::new(function, frame.cast(), Layout::Frame);
        let mut open = Open { traced, values, call: traced.enter(values), status: None };
        let result = pass_on(next, frame, function.stack_words);
        open.status = function.gives_status.then_some((result as i32).into());
        result
    }
}

/// A function ignores the registers and the words of stack beyond its own arguments.
///
/// # Safety
/// `frame` holds the arguments for the function at `next`, with `stack_words` on the stack.
#[inline(always)]
unsafe fn pass_on(next: usize, frame: *const u64, stack_words: usize) -> u64 {
    #[repr(C)]
    struct Stack([u64; MAX_STACK_WORDS]);
    type Plain = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, f64, f64) -> u64;
    type Long = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, f64, f64, Stack) -> u64;
    // SAFETY: as for this function. A test holds the lists to `MAX_STACK_WORDS`.
    unsafe {
        let [a, b, c, d, e, f, x, y] = *frame.cast::<[u64; 8]>();
        let (x, y) = (f64::from_bits(x), f64::from_bits(y));
        if stack_words == 0 {
            return std::mem::transmute::<usize, Plain>(next)(a, b, c, d, e, f, x, y);
        }
        let mut stack = Stack([0; _]);
        ptr::copy_nonoverlapping(frame.byte_add(STACK_AT), stack.0.as_mut_ptr(), stack_words);
        std::mem::transmute::<usize, Long>(next)(a, b, c, d, e, f, x, y, stack)
    }
}
