"""Tests that trace real processes on the running kernel."""
