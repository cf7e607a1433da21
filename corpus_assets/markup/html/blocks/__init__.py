"""The block classifier: split a page into text blocks, score them with decision trees and render the main text."""
