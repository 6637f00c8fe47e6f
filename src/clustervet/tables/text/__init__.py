"""All that untidy text needs: encodings, separators, headers, footers and spelt numbers."""
