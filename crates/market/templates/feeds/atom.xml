<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">
  <title>{{ self::well_formed(feed.title) }}</title>
  <subtitle>{{ DESCRIPTION }}</subtitle>
  <link rel="self" href="{{ feed.url }}" />
  <link rel="alternate" href="{{ feed.page }}" />
  <id>{{ feed.url }}</id>
  <updated>{{ feed.updated }}</updated>
  <author><name>Morphit</name></author>
  {%- for entry in feed.entries %}
{{ entry|safe }}
  {%- endfor %}
</feed>
