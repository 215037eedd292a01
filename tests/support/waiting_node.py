"""A node pack for the test server: a job that holds up the queue until a test lets it go."""

import os
import time


class WaitForFile:
    RETURN_TYPES, FUNCTION, OUTPUT_NODE, CATEGORY = (), "wait", True, "tests"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"path": ("STRING", {})}}

    def wait(self, path):
        while not os.path.exists(path):
            time.sleep(0.05)
        return ()


NODE_CLASS_MAPPINGS = {"WaitForFile": WaitForFile}
