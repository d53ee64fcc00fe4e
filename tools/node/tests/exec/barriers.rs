//! The barrier count, as the driver programs it in the interface descriptor.

use crate::exec;

#[test]
fn an_undeclared_barrier_is_reported() {
    exec("python barriers.py 1").assert_clean();
    assert_eq!(exec("python barriers.py 0").finding()["rule"], "barrier-undeclared");
}
