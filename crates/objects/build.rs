fn main() {
    pyo3_build_config::use_pyo3_cfgs();
    if pyo3_build_config::get().is_free_threaded() {
        println!(
            "cargo::error=Augury does not support free-threaded Python. Install it with a build that has the GIL."
        );
    }
}
