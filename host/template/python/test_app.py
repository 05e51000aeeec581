import unittest
from unittest.mock import patch

from wit_world.imports.cas_getter_types import Revision, Source

from app import Getter

TOOL = Source("NAME://example.com/tool", [])


class GetterTest(unittest.TestCase):
    @patch("web.get", return_value=[b"1.2\n"])
    def test_it_redirects_to_the_latest_version(self, get):
        redirect = Getter().probe(TOOL, None).value
        get.assert_called_once_with("https://example.com/tool.latest")
        self.assertEqual(redirect.to, "http::https://example.com/tool-1.2.tar.gz//*")

    def test_it_keeps_to_a_locked_version(self):
        redirect = Getter().fetch(TOOL, Revision("1.0", False, b"")).value
        self.assertEqual(redirect.to, "http::https://example.com/tool-1.0.tar.gz//*")
