<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">
  <title>{{ feed.title }}</title>
  <subtitle>{{ DESCRIPTION }}</subtitle>
  <link rel="self" href="{{ feed.url }}" />
  <link rel="alternate" href="{{ feed.page }}" />
  <id>{{ feed.url }}</id>
  <updated>{{ feed.updated }}</updated>
  <author><name>Morphit</name></author>
  {%- for item in feed.items %}
  <entry>
    <title>{{ item.title }}</title>
    <link rel="alternate" href="{{ item.link }}" />
    <id>{{ item.id }}</id>
    <published>{{ item.published }}</published>
    <updated>{{ item.updated }}</updated>
    <summary type="text">{{ item.summary }}</summary>
  </entry>
  {%- endfor %}
</feed>
