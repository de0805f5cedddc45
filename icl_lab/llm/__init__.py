"""Bias and calibration in real language models. Needs the extra `llm`."""
