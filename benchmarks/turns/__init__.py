"""A chat turn on zagent and on LangGraph, side by side."""
