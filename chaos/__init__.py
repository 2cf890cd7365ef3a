"""Runs workflows under random faults, and checks that none is lost: python -m chaos --help"""
