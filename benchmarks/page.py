"""How long the page takes from a slider's move until its results have changed.

python benchmarks/page.py    needs playwright, and chromium on PATH
"""

import re
import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import Page, sync_playwright

MOVES = 12
SLIDERS = {"a prior": "#prior-flower", "noise": "#noise", "wrong labels": "#demo_noise"}
STATES = {
    "notes 2.2": "[data-preset='Notes 2.2']",
    "with labels_only": "[name=labels_only]",
    "the refusal": "[data-preset='The refusal']",
}


def seconds_for_a_move(page: Page, slider: str) -> float:
    """Each move goes to a new value, so that no cache holds its results."""
    began = time.perf_counter()
    page.press(slider, "ArrowRight")
    page.wait_for_function("() => document.querySelector('form').ariaBusy == 'false'")
    seconds = time.perf_counter() - began
    page.wait_for_selector("#bayes-answer")  # results, and not a failure
    page.wait_for_selector("#curve svg")
    return seconds


def measure(address: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(address)
        page.wait_for_selector("#bayes-answer")
        for state, button in STATES.items():
            page.click(button)
            page.wait_for_selector("form[aria-busy=false]")
            for name, slider in SLIDERS.items():
                seconds = [seconds_for_a_move(page, slider) for _ in range(MOVES)]
                median = statistics.median(seconds)
                print(f"{state}, {name}: median {median:.2f} s, most {max(seconds):.2f} s")


if __name__ == "__main__":
    command = [sys.executable, "-m", "icl_lab", "explore", "--headless"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (a for line in server.stderr or [] for a in re.findall(r"http\S+", line))
            measure(next(addresses))
        finally:
            server.terminate()
