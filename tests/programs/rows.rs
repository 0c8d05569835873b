// Rust names, with a generic method and an inlined call.
mod table {
    pub struct Row<T>(pub T);

    #[inline(always)]
    fn store(value: usize) {
        unsafe { std::ptr::write_volatile(0x48 as *mut usize, value) } // @store
    }

    impl<T: Into<usize> + Copy> Row<T> {
        #[inline(never)]
        pub fn parse(&self) {
            store(self.0.into()); // @parse
        }
    }
}

fn main() {
    table::Row(std::env::args().count()).parse(); // @main
    println!("not reached");
}
