"""Pictures. Sheets and charts are drawn with Pillow, which starts far sooner than Matplotlib."""
