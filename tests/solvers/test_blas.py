"""BLAS is held to one thread for just as long as any fit runs."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from ranvier.solvers.blas import serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_outlasts_the_first_of_two_overlapping_fits_and_is_then_lifted():
    with serial_blas():  # An earlier fit on this thread must not lock the others out.
        pass
    before, first, second = blas_threads(), serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        alone = one.submit(blas_threads).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        outlasting = other.submit(blas_threads).result()
        other.submit(second.__exit__, None, None, None).result()
        assert (alone, outlasting, blas_threads()) == ({1}, {1}, before)
